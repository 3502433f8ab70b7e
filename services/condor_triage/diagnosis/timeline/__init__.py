"""The recent past of one pool, in time order whatever the order of arrival."""
