"""The company's own accounts: signing their people in, and following what becomes of them."""
