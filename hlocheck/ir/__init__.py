"""The intermediate representation: element types, expression graphs and rules."""
