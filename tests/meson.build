subdir('unit')
subdir('guest')
subdir('bench')
