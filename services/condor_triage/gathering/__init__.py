"""One look at all of this host, by the shipper's and the collector's means, as files for `analyze`."""
