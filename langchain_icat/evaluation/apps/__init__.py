"""Work with an application of the user's, of which nothing is known in advance."""
