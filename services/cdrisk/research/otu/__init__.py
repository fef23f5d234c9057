"""This package groups aligned sequences into OTUs with OptiClust and OptiFit."""
