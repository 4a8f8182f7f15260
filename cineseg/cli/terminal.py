from cineseg.terminal import complain, counted, printable

__all__ = ["complain", "counted", "printable"]
