"""This package reads microbiome profiles as the common pipelines write them."""
