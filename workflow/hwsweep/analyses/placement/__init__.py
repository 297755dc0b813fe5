"""The placement model beside measured times."""
