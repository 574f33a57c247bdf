"""New heads for pretrained networks, and fine-tuning."""
