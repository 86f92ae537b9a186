"""How often an item will be requested, predicted from what one device has heard of it."""
