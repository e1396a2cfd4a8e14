# Only a C interface: see support.pxd.
