"""What every public function shares: validation, broadcasting, containers and threads."""
