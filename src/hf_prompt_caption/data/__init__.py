"""Reading data sets and result files as users have them."""
