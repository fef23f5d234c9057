"""The sentences in which every output explains a risk."""
