"""The run on Ray and RayDP: the only package that imports them."""
