# Each window by itself.
kind: none
