"""Every feature through every interface, beside its peers. See __main__.py."""
