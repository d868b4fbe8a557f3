"""Small sequence models, and a trainer that advances many runs in one step."""
