# The task's best recipe.
