"""The methods of search."""
