"""What several families of studies measure, ask and explain alike."""
