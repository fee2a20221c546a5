k.so : k.cu \
  /a\ b/\#c$$d.h e.h

e.h:
