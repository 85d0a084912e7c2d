"""--compare and --relative: `layout` says which means, `means` estimates them, `pairs` tests their
differences, `relative` puts both in per cent of control, and `analysis` joins these for `tables` to
show."""
