"""Four small services. Customers reach frontend, which calls checkout, which calls inventory and billing."""
