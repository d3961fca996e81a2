"""The code behind the public Python API. Import its names from `scalstream`, not from here."""
