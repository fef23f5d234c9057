"""Takes HL7 v2 over MLLP, and puts it on the lab topic."""
