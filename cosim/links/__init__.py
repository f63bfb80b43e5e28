"""Link files, and the error rates of the links that they describe."""
