cmocka = dependency('cmocka', required: get_option('tests'), include_type: 'system')
if not cmocka.found()
  subdir_done()
endif

subdir('common')
subdir('devcontainer')
subdir('snapshots')
