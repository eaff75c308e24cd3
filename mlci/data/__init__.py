"""Tables: their sources, the roles of their columns, and reading them."""
