"""A small shop, a lab that breaks it, and the script that recorded the demo from it."""
