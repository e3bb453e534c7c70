foreach name : ['channel', 'file-wire', 'names', 'session-wire', 'tar', 'text', 'units']
  test('common/' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: unit),
    suite: 'unit',
  )
endforeach
