"""The chip generation that kernels branch on. Setting it does not change the simulated chip."""

npuarch = "DAV_2201"
