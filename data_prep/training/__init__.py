"""What training reads: labelled data sets, clips drawn from them, and their augmentation."""
