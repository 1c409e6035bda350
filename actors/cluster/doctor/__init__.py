"""Questions put to the nodes of a cluster: what they have installed, and which paths they see."""
