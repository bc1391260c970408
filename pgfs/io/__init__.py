"""Files of tables, networks, price lists and saved models."""
