foreach name : ['fence', 'page', 'replace']
  test('client/' + name,
    executable('test-' + name, 'test-' + name + '.c', dependencies: [unit, mcp_parts]),
    suite: 'unit',
  )
endforeach
