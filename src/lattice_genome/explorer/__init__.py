"""The explorer: a result in the browser or a notebook. It calls the library, and holds no science."""
