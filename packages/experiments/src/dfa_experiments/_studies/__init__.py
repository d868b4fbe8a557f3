"""The built-in studies, a folder for each family.

Every module defines `study`, unless its name or its folder's starts with an underscore. Those hold
the measures and the published figures.
"""
