"""Several periodic signals in one curve: their joint fit, and finding them one by one."""
