"""What is wrong with some labelled pictures and a model of them, and the page that shows it."""
