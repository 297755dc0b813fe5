"""`hwsweep advise`: settings for a user's own program or measurements."""
