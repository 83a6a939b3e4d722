"""The C interfaces of cuwhy's libraries, and the process's journal."""
