"""What any long-running command needs: threads, progress and safe writes."""
