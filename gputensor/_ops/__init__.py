"""The front ends: they check arguments, broadcast, promote, allocate and call a backend."""
