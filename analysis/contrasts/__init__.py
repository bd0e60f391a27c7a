"""The one mechanism behind every comparison, and the rules that every verdict passes."""
