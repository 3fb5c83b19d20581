"""Ways to choose examples from a store. All share the interface of `base.StoreSelector`."""
