// libopapi_math. The other libraries call it, and leave loading it to their users.
void MakeContiguous() {}
