# The client library.
