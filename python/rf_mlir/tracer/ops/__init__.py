"""RF functions as rf ops. These take and give RETURNN's tensors."""
