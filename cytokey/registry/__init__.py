"""Finding, fetching and publishing documents."""
