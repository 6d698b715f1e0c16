"""Reading rows and documents from files, whatever they describe."""
