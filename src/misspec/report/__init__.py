"""Text, HTML and plots of plain records. Each result builds its own records."""
