"""--compare: `means` estimates each level, `pairs` tests their differences, and `analysis` joins the two."""
