"""What differs between vendors, with a folder for each, behind the interface in base.py."""
