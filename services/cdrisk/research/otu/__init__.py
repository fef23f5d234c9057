"""OTUs from aligned sequences: OptiClust and OptiFit."""
