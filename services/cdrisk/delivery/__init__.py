"""Sends committed alerts or risks to an MLLP receiver or a webhook."""
